nnspec: 1
precision: float32
topology: [1, 1]
layers:
  - activation: identity
    neurons:
      - weights: [0.100000001490116119384765625]
