nnspec: 1
topology: [1, 1]
layers:
  - activation: elu
    neurons:
      - weights: [1.0]
