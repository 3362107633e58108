# What the packages, the image and the chart are tried with. Those tests install it on first need.
name: tilepool-release
channels:
  - conda-forge
  - nodefaults
dependencies:
  # The oldest Python that the wheel allows.
  - python=3.10.22
  - cmake=4.4.4
  - ninja=1.13.2
  - docker-compose=5.5.1
  - prometheus=2.34.0
  - kubernetes-helm=4.2.0
  - kubernetes-client=1.34.3
  - kubernetes-server=1.34.3
  - etcd=3.4.16
