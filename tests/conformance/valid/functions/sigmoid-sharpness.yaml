nnspec: 1
topology: [1, 1]
layers:
  - activation: {function: sigmoid, sharpness: 4.9}
    neurons:
      - weights: [1.0]
