nnspec: 1
name: heater
description: A small heating controller, in which each hidden neuron has another activation.
topology: [3, 3, 1]
inputs:
  - name: temperature
    missing: 20.0  # With no reading, assume that the room is warm enough.
    clip: [-20.0, 40.0]
    offset: 20.0
    scale: 5.0
  - name: mode
    categories: [comfort, eco]  # One input neuron each, so the topology starts with 3.
outputs:
  - name: power
    scale: 100.0  # percent
layers:
  - name: hidden1
    activation: relu
    neurons:
      - name: cold
        weights: [-1.0, 0.0, -0.4]
        threshold: 0.0
      # Fires at 5 degrees and below, whatever the mode.
      - name: frost
        weights: [-1.0, 0.0, 0.0]
        threshold: -3.0
        activation: {function: step, inclusive: true}
      - name: warm
        weights: [1.0, 0.0, 0.0]
        threshold: -0.5
        activation: {function: sigmoid, sharpness: 4.0}
  - name: output
    activation: {function: clamp, min: 0.0}
    neurons:
      - name: power
        weights: [0.6, 1.0, -0.2]
        threshold: 0.1
examples:
  - input: [18.0, comfort]
    output: [33.46806013]
  - input: [18.0, eco]
    output: [9.46806013]
  - input: [4.0, eco]
    output: [100.0]
  - input: [null, comfort]
    output: [7.61594156]
