nnspec: 1
topology: [2, 2]
layers:
  - activation: identity
    neurons:
      - weights: [500, -1250]
      - weights: [1500, 750]
