nnspec: 1
topology: [2, 2]
outputs: [{name: left}, {name: right}]
layers:
  - activation: identity
    neurons:
      - name: right
        weights: [0.5, -1.25]
      - name: left
        weights: [1.5, 0.75]
