"""The probes by name. One that fails on a release, as for a name that it lacks, does not count."""

from tests.sweep.probes import applications, backend, layers, losses, preprocessing, utilities

TOPICS = {
    topic.__name__.rpartition(".")[2]: {repr(probe): probe for probe in topic.probes()}
    for topic in (layers, preprocessing, losses, backend, utilities, applications)
}
PROBES = {name: probe for probes in TOPICS.values() for name, probe in probes.items()}
