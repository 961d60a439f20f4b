nnspec: 1
topology: [1, 1]
layers:
  - activation: exp
    neurons:
      - weights: [1.0]
