nnspec: 1
topology: [1, 1]
layers:
  - activation: gaussian
    neurons:
      - weights: [1.0]
