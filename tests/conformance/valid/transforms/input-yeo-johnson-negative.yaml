nnspec: 1
topology: [1, 1]
inputs:
  - transform: {function: yeo_johnson, lambda: -0.75}
layers:
  - activation: identity
    neurons:
      - weights: [1]
