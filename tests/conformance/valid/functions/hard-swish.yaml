nnspec: 1
topology: [1, 1]
layers:
  - activation: hard_swish
    neurons:
      - weights: [1]
