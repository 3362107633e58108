# The newest PyTorch that the device supports. ../../environment.yml has the oldest.
name: tilepool-newest-pytorch
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python=3.13
  - pytorch=2.14.1=cpu*
  - pip=26.2.1
  - pip:
      - expecttest==0.3.0
      - grpcio==1.78.0
      - ml_dtypes==0.5.4
      - protobuf==6.33.5
      - pytest==9.1.1
      - safetensors==0.8.0
      - tqdm==4.70.1
