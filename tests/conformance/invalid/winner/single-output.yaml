nnspec: 1
topology: [1, 1]
classes: [a, b]
winner: smallest
layers:
  - activation: sigmoid
    neurons:
      - weights: [1]
