# β and the number of factors stay fixed: the error alone would always choose the least compact model.
trials: 20
options:
  - model=vae
  - model.learning_rate=tag(log,interval(0.0005,0.01))
  - model.mixing=interval(0,0.5)
  - model.gain_sd=interval(0,0.3)
  - model.hidden=128,256,512
