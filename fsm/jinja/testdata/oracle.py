"""Renders templates with Jinja2 and ansible-core's filters. Reads a scope and then a template from each line."""
import collections.abc, json, sys, warnings

import jinja2
from ansible.plugins.filter import core, mathstuff, urls, urlsplit
from ansible.plugins.test import core as core_tests, mathstuff as math_tests
from jinja2.nativetypes import NativeCodeGenerator, NativeEnvironment, native_concat

warnings.simplefilter("ignore")


def plain(value):
    """Gives a result as JSON can hold it, or raises."""
    if type(value) is jinja2.Undefined:
        return ""
    if isinstance(value, dict):
        return {key: plain(member) for key, member in value.items()}
    if isinstance(value, (set, bytes)):
        raise TypeError("JSON has no such value")
    if isinstance(value, str):
        if " at 0x" in value.lower():
            raise TypeError("an address")
        return value.encode("utf-16", "surrogatepass").decode("utf-16")
    if isinstance(value, collections.abc.Iterable):
        return [plain(item) for item in value]
    return value


def as_text(values):
    """The one difference: what is made from an event is not read as a Python literal."""
    values = list(values)
    if len(values) < 2:
        return values[0] if values else None
    return "".join(map(str, values))


def as_native(values):
    text = as_text(values)
    if not isinstance(text, str):
        return text
    try:
        value = native_concat([text])
        json.dumps(value, allow_nan=False)
        return value
    except (TypeError, ValueError):
        return text


class Unfolded(NativeCodeGenerator):
    """Jinja2 writes a constant out as text, and counts on its being read back."""

    def _output_child_to_const(self, node, frame, finalize):
        raise jinja2.nodes.Impossible()


def environment(concat, generator):
    class Environment(NativeEnvironment):
        code_generator_class = generator

    class Template(NativeEnvironment.template_class):
        environment_class = Environment

    Environment.concat, Environment.template_class = staticmethod(concat), Template
    env = Environment(undefined=jinja2.StrictUndefined)
    for table, more in (
        (env.filters, [module.FilterModule().filters() for module in (core, mathstuff, urls, urlsplit)]),
        (env.tests, [module.TestModule().tests() for module in (core_tests, math_tests)]),
    ):
        for functions in more:
            table.update(functions)
        table.update({"ansible.builtin." + name: function for name, function in table.items()})
    return env


scope, native, text = next(sys.stdin), environment(as_native, NativeCodeGenerator), environment(as_text, Unfolded)
for line in sys.stdin:
    source = json.loads(line)
    try:
        result = (text if "event" in source else native).from_string(source).render(json.loads(scope))
        print(json.dumps({"value": plain(result)}, allow_nan=False))
    except Exception as error:
        print(json.dumps({"error": repr(error)}))
