nnspec: 1
topology: [4, 1]
inputs:
  - name: a
    range: [0, 4]
  - name: mode
    categories: [eco, 2, boost]
layers:
  - activation: identity
    neurons:
      - weights: [1, 0.5, 2, 10]
properties:
  - name: p1
    when: {mode: []}
    within: {y1: [0, 1]}
