device: auto        # auto, cpu, cuda or mps
precision: auto     # auto takes bf16 where the hardware has it, else float32
threads: null       # all cores
max_minutes: null   # end training with the first epoch that passes this
devices: 1          # GPUs, or CPU processes, that share each batch on a node; null is all GPUs, or two processes
nodes: 1            # more need launcher=slurm
compile: false      # torch.compile: a slow first epoch for faster later ones
