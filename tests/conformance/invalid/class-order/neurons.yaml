nnspec: 1
topology: [2, 2]
classes: [cat, dog]
layers:
  - activation: identity
    neurons:
      - name: dog
        weights: [0.5, -1.25]
      - name: cat
        weights: [1.5, 0.75]
