device: auto        # auto, cpu, cuda or mps
precision: auto     # auto takes bf16 where the hardware has it, else float32
threads: null       # all cores
max_minutes: null   # end training with the first epoch that passes this
