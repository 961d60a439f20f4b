nnspec: 1
topology: [1, 1]
layers:
  - activation: mish
    neurons:
      - weights: [1]
