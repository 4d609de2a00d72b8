"""What a job asks for beyond the attributes in load.py, and how long it has waited."""

from swhen.features.extractor import FeatureExtractor, QueuedJob, code_of


class RequestFeatures(FeatureExtractor):
    names = "waited", "gpus", "memory", "memory_per_cpu", "partitions", "gpu_type", "account", "qos"

    def read(self, entry: QueuedJob, now: int) -> tuple[float, ...]:
        request = entry.request
        memory = request.memory_mb or 0
        return (
            *(entry.waited(now), request.gpus or 0, memory, memory / (entry.cpus or 1)),
            len(request.partitions),
            *(code_of(request.gpu_type), code_of(request.account), code_of(request.qos)),
        )
