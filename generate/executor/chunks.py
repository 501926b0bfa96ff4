"""How much work a worker of a cluster takes at once."""

from collections import deque

from generate.executor.jobs import Job

# Keyframes. A GPU's engine runs part-empty at the end of each chunk, so chunks are small only if the whole job is.
GPU_CHUNK, CPU_CHUNK = (64, 1024), (1, 32)


class Chunks:
    """Chunks shrink as the work runs out, so that workers end together even if they start late or differ in speed."""

    def __init__(self, jobs: list[Job], workers: int, on_gpu: bool) -> None:
        self.workers, self.waiting, self.keyframes = workers, deque[Job](), 0
        self.put_back(jobs)
        smallest, enough = GPU_CHUNK if on_gpu else CPU_CHUNK
        self.least = max(smallest, min(enough, -(-self.keyframes // workers)))

    def __bool__(self) -> bool:
        return bool(self.waiting)

    def take(self) -> list[Job]:
        """Whole sequences, longest first."""
        left, chunk = self.keyframes - max(self.least, self.keyframes // (2 * self.workers)), []
        if left < self.least // 2:  # too little to be worth a chunk of its own
            left = 0
        while self.keyframes > left:
            chunk.append(self.waiting.popleft())
            self.keyframes -= _size(chunk[-1])
        return chunk

    def put_back(self, jobs: list[Job]) -> None:
        self.waiting.extendleft(sorted(jobs, key=_size))
        self.keyframes += sum(map(_size, jobs))


def _size(job: Job) -> int:
    return max(1, len(job.work))
