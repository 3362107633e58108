# Add this file on a host that has no GPU.
services:
  tilepool:
    deploy: !reset null
