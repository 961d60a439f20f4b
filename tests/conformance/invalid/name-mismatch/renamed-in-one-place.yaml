nnspec: 1
topology: [2, 2]
outputs: [{name: left}, {name: right}]
layers:
  - activation: identity
    neurons:
      - name: left
        weights: [0.5, -1.25]
      - name: rite
        weights: [1.5, 0.75]
