nnspec: 1
topology: [2, 2]
outputs: [{name: left}, {name: right}]
layers:
  - activation: identity
    neurons:
      - name: y1
        weights: [0.5, -1.25]
      - name: y2
        weights: [1.5, 0.75]
