nnspec: 1
topology: [1, 1]
layers:
  - activation: [tanh, {function: exp, sharpness: 2}, softsign]
    neurons:
      - weights: [1.0]
