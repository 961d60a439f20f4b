nnspec: 1
topology: [2, 2, 1]
layers:
  - name: copy
    wiring: one_to_one
    activation: identity
    neurons:
      - weights: [1]
      - weights: [1]
  - sources: [copy, inputs]
    activation: step
    neurons:
      - weights: [0.4, 0.1, 0.1, 0.1]
        threshold: -0.7
