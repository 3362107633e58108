# One image for GPU and CPU hosts. From the repository's root:
#
#   ./dev package && docker build -f deploy/Dockerfile -t tilepool .

# Any image with glibc 2.28 or later, bash, tar and gzip. The host's container runtime adds the
# GPU's driver, and the package has all else.
ARG BASE=debian:bookworm-slim

FROM ${BASE} AS unpacked
ARG VERSION=0.1.0
COPY dist/tilepool-server-${VERSION}-linux-x86_64.tar.gz /server.tar.gz
COPY deploy/healthcheck /opt/tilepool/libexec/healthcheck
RUN tar --extract --file=/server.tar.gz --directory=/opt/tilepool --strip-components=1 \
    && chmod 755 /opt/tilepool/libexec/healthcheck \
    && /opt/tilepool/bin/tilepool-server --version

FROM ${BASE}
COPY --from=unpacked /opt/tilepool /opt/tilepool
RUN echo 'tilepool:x:10001:10001::/nonexistent:/usr/sbin/nologin' >>/etc/passwd \
    && echo 'tilepool:x:10001:' >>/etc/group \
    && install --directory --owner=10001 --group=10001 /var/cache/tilepool /var/lib/tilepool

# NVIDIA_VISIBLE_DEVICES is left unset, so that a container sees only the GPUs that it was given.
# Some Kubernetes device plugins mount the driver under /usr/local/nvidia.
# The cache and the tensors are folders inside volumes, whose roots may be open to other users.
ENV PATH=/opt/tilepool/bin:$PATH \
    LD_LIBRARY_PATH=/usr/local/nvidia/lib64 \
    NVIDIA_DRIVER_CAPABILITIES=compute,utility \
    TILEPOOL_LISTEN=0.0.0.0:50051 \
    TILEPOOL_METRICS_LISTEN=0.0.0.0:9090 \
    TILEPOOL_CACHE_DIR=/var/cache/tilepool/kernels \
    TILEPOOL_DATA_DIR=/var/lib/tilepool/tensors

USER 10001:10001
VOLUME /var/cache/tilepool /var/lib/tilepool
EXPOSE 50051 9090
HEALTHCHECK --interval=10s --timeout=5s --start-period=60s CMD ["/opt/tilepool/libexec/healthcheck"]
ENTRYPOINT ["tilepool-server"]
