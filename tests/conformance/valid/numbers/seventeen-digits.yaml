nnspec: 1
topology: [1, 1]
layers:
  - activation: {function: step, at: 0.3}
    neurons:
      - weights: [0.30000000000000004]
