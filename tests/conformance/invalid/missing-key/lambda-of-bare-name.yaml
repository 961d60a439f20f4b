nnspec: 1
topology: [1, 1]
inputs:
  - transform: yeo_johnson
layers:
  - activation: identity
    neurons:
      - weights: [1]
