"""Each module here is an analyser, and its result is stored under the module's name.

It defines `analyse(subject)`, which takes an `AnalysisInput` and returns a JSON value, or None if
it does not apply. Increment its `VERSION` when its results change, so that crawls are reanalysed.
"""
