nnspec: 1
topology: [2, 2]
layers:
  - activation: identity
    neurons:
      - name: a
        weights: [0.5, -1.25]
      - name: a
        weights: [1.5, 0.75]
