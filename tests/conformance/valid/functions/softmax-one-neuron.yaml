nnspec: 1
topology: [1, 1]
layers:
  - activation: softmax
    neurons:
      - weights: [1.0]
