nnspec: 1
topology: [2, 2]
layers:
  - activation: [softmax, sine]
    neurons:
      - weights: [0.5, -1.25]
      - weights: [1.5, 0.75]
