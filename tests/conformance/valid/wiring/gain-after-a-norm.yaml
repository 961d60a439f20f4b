nnspec: 1
topology: [2, 3, 3]
layers:
  - name: norm
    activation: layer_norm
    neurons:
      - weights: [1, -2]
      - weights: [0.5, 0.25]
      - weights: [-3, 1]
  - wiring: one_to_one
    activation: identity
    neurons:
      - weights: [2]
      - weights: [0.5]
      - weights: [-1]
