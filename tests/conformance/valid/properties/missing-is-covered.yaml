nnspec: 1
topology: [1, 1]
inputs:
  - name: a
    missing: -9
    range: [0, 4]
layers:
  - activation: identity
    neurons:
      - weights: [1]
properties:
  - name: p1
    within: {y1: [-0.5, 4.5]}
  - name: p2
    when: {a: [0, null]}
    within: {y1: [-0.5, 4.5]}
