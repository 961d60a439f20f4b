nnspec: 1
topology: [1, 1]
outputs:
  - transform: {function: yeo_johnson, lambda: 0}
layers:
  - activation: identity
    neurons:
      - weights: [1]
