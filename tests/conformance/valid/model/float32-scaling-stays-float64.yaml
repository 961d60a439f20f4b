nnspec: 1
precision: float32
topology: [1, 1]
inputs: [{offset: 0.1, scale: 0.3}]
outputs: [{scale: 0.7}]
layers:
  - activation: {function: identity, sharpness: 0.1}
    neurons:
      - weights: [0.1]
