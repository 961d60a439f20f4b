nnspec: 1
topology: [1, 1]
layers:
  - activation: softplus
    neurons:
      - weights: [1.0]
