nnspec: 1
topology: [1, 1]
layers:
  - activation: sine
    neurons:
      - weights: [1.0]
