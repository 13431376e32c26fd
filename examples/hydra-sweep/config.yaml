lr: 0.01
steps: 100
