"""What a process switches on before a script runs in it."""

import sys


def everything(release):
    import optcompat

    optcompat.install(release)


def all_but(release, behaviour):
    _forget_this_project()
    from optcatalog.api import rows_of
    from optcatalog.api.rows import Behaviour

    # Through the row, since `enable` would switch it on for the behaviours that need it.
    (row,) = [row for row in rows_of(Behaviour) if row.name == behaviour]
    vars(row)["eras"] = ()
    everything(release)


def as_run_does(release):
    """Files are read and written by `optmigrate run`, not by `optcompat.install`."""
    from optcatalog.eras import era_named
    from optmigrate._run.environment import Environment

    Environment(era_named(release), allow_code=False).enter()


def flipped(setup, release, trait):
    """`setup`, with the trait in just those releases that lacked it."""
    _forget_this_project()
    from optcatalog.traits import Trait

    holds_in = Trait.holds_in
    Trait.holds_in = lambda self, *release: holds_in(self, *release) != (self.name == trait)
    setup(release)


def _forget_this_project():
    """Modules ask the catalog when they are imported, so they must be imported again."""
    for name in list(sys.modules):
        if name.partition(".")[0] in ("optcatalog", "optcompat", "optmigrate"):
            del sys.modules[name]
