nnspec: 1
topology: [1, 1]
layers:
  - activation: {function: sigmoid, Ks: 2}
    neurons:
      - weights: [1]
