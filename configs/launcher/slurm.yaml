# A Slurm job for the run, or for each trial. `out`, the data and the cache must be on a shared disk.
kind: slurm
jobs: 8             # trials in the queue at once
partition: null
account: null
minutes: 720        # shortly before this limit, the job is requeued and goes on from its last epoch
requeues: 10
cpus: 4             # on each node
gpus: 0
memory_gb: null
setup: []           # shell lines that run first, such as 'module load cuda'
extra: {}           # other sbatch options, as in +launcher.extra.qos=long
