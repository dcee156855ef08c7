"""Parses a pickle into inert data. It has no means to import or call anything that the file names.

pickle.Unpickler with an allow-list is no substitute: one corrupt length or memo index makes it allocate
gigabytes, and hashing a deeply nested tuple overflows the C stack.
"""

import struct

cimport cython
from cpython.unicode cimport PyUnicode_DecodeUTF8
from libc.stdint cimport int32_t, uint64_t

cdef enum:
    MIN_VIEW_BYTES = 1024
    MAX_KEY_LENGTH = 64


cdef class Global:
    """A class or function that the pickle names."""

    cdef readonly str path

    def __init__(self, str module, str name):
        self.path = f"{module}.{name}"


# Without the trashcan, freeing a long chain of these would overflow the stack.
@cython.trashcan(True)
cdef class Call:
    """An object as the pickle describes it: `function(*arguments)`, with `state` and `items` set on it."""

    cdef readonly object function, arguments, state
    cdef readonly dict items

    def __init__(self, function, tuple arguments, keywords=None):
        self.function, self.arguments, self.items = function, arguments, {}


cdef inline object validate_key(key):
    """Hashing nested tuples takes unbounded time and stack."""
    if type(key) is tuple and (len(key) > MAX_KEY_LENGTH or any([type(item) is tuple for item in key])):
        raise ValueError(f"a key is a nested tuple, or a tuple of more than {MAX_KEY_LENGTH} items")
    return key


def are_scalars(items):
    """Whether all are strings, numbers or None."""
    for item in items:
        if not (type(item) is str or type(item) is int or type(item) is float or type(item) is bool):
            if item is not None:
                return False
    return True


@cython.final
cdef class Parser:
    cdef const unsigned char[::1] data
    cdef object view
    cdef uint64_t offset
    cdef list stack, outer_stacks, memo

    def __init__(self, data):
        self.data, self.view, self.stack, self.outer_stacks, self.memo = data, memoryview(data), [], [], []

    cdef inline const char* read_bytes(self, uint64_t count) except NULL:
        if count > self.data.shape[0] - self.offset:
            raise EOFError("the pickle ends early")
        self.offset += count
        return <const char*>&self.data[self.offset - count]

    cdef inline uint64_t read_unsigned(self, int width) except? 0:
        cdef const char* digits = self.read_bytes(width)
        cdef uint64_t value = 0
        cdef int i
        for i in range(width):
            value |= <uint64_t><unsigned char>digits[i] << (8 * i)
        return value

    cdef inline object read_string(self, int width):
        cdef uint64_t length = self.read_unsigned(width)
        return PyUnicode_DecodeUTF8(self.read_bytes(length), length, "surrogatepass")

    cdef object read_blob(self, int width):
        """A long one is array data, and is returned as a view so that it is copied only once."""
        cdef uint64_t length = self.read_unsigned(width)
        cdef const char* start = self.read_bytes(length)
        return start[:length] if length < MIN_VIEW_BYTES else self.view[self.offset - length : self.offset]

    cdef str read_line(self):
        cdef uint64_t start = self.offset
        while self.read_bytes(1)[0] != c"\n":
            pass
        return str(self.view[start : self.offset - 1], "utf-8")

    cdef list pop_to_mark(self):
        items, self.stack = self.stack, self.outer_stacks.pop()
        return items

    cdef list pop_items(self, Py_ssize_t count):
        return [self.stack.pop() for _ in range(count)][::-1]

    cdef inline object get_top(self):
        if not self.stack:
            raise IndexError("the pickle's stack is empty")
        return self.stack[len(self.stack) - 1]

    cdef inline put_memo(self, uint64_t index):
        if index == 1 and not self.memo:  # Python 2's cPickle counts from 1.
            self.memo.append(None)
        if index != <uint64_t>len(self.memo):
            raise IndexError(f"memo index {index} is out of order")
        self.memo.append(self.get_top())

    cdef inline object get_memo(self, uint64_t index):
        if index >= <uint64_t>len(self.memo):
            raise IndexError(f"memo index {index} is undefined")
        return self.memo[index]

    cdef set_items(self, list items):
        target = self.get_top()
        cdef dict mapping = target.items if type(target) is Call else target
        cdef Py_ssize_t i
        for i in range(0, len(items) - 1, 2):
            mapping[validate_key(items[i])] = items[i + 1]

    cdef inline object read_value(self, unsigned char code):
        """The result of an opcode that pushes one value."""
        if code == 0x8C or code == c"X" or code == 0x8D:
            return self.read_string(1 if code == 0x8C else 4 if code == c"X" else 8)
        if code == c"h" or code == c"j":
            return self.get_memo(self.read_unsigned(1 if code == c"h" else 4))
        if code == c"K" or code == c"M":
            return self.read_unsigned(1 if code == c"K" else 2)
        if code == c"J":
            return <int32_t>self.read_unsigned(4)
        if code == 0x8A or code == 0x8B:
            return int.from_bytes(self.read_blob(1 if code == 0x8A else 4), "little", signed=True)
        if code == c"I":  # Python 2's 64-bit integers.
            return int(self.read_line())
        if code == c"G":
            return struct.unpack(">d", self.read_bytes(8)[:8])[0]
        if code == c"C" or code == c"B" or code == 0x8E or code == 0x96:
            return self.read_blob(1 if code == c"C" else 4 if code == c"B" else 8)
        if code == c"U" or code == c"T":  # Python 2's strings.
            return str(self.read_blob(1 if code == c"U" else 4), "latin-1")
        if code == c"N" or code == 0x88 or code == 0x89:
            return None if code == c"N" else code == 0x88
        if code == c"]" or code == c"}" or code == c")" or code == 0x8F:
            return [] if code == c"]" else {} if code == c"}" else () if code == c")" else set()
        if code == c"t" or 0x85 <= code <= 0x87:
            return tuple(self.pop_to_mark() if code == c"t" else self.pop_items(code - 0x84))
        if code == 0x91:
            return frozenset([validate_key(item) for item in self.pop_to_mark()])
        if code == c"c" or code == 0x93:
            return Global(*([self.read_line(), self.read_line()] if code == c"c" else self.pop_items(2)))
        if code == c"R" or code == 0x81 or code == 0x92:
            return Call(*self.pop_items(3 if code == 0x92 else 2))
        raise ValueError(f"byte {self.offset - 1:,} is the unsupported pickle opcode {code:#x}")

    def parse(self):
        cdef unsigned char code
        while True:
            code = self.read_bytes(1)[0]
            if code == 0x94:
                self.memo.append(self.get_top())
            elif code == c"q" or code == c"r":
                self.put_memo(self.read_unsigned(1 if code == c"q" else 4))
            elif code == c"(":
                self.outer_stacks.append(self.stack)
                self.stack = []
            elif code == c"a" or code == c"e":
                items = self.pop_items(1) if code == c"a" else self.pop_to_mark()
                if type(self.get_top()) is not Call:  # No supported class is a list subclass.
                    list.extend(self.get_top(), items)
            elif code == c"s" or code == c"u":
                self.set_items(self.pop_items(2) if code == c"s" else self.pop_to_mark())
            elif code == 0x90:
                items = [validate_key(item) for item in self.pop_to_mark()]
                set.update(self.get_top(), items)
            elif code == c"b":
                state = self.stack.pop()
                if type(self.get_top()) is not Call:
                    raise TypeError("the pickle sets the state of a plain value")
                (<Call>self.get_top()).state = state
            elif code == 0x80 or code == 0x95 or code == 0x98:  # Protocol, frame size, read-only flag.
                self.read_bytes(1 if code == 0x80 else 8 if code == 0x95 else 0)
            elif code == c".":
                return self.get_top()
            else:
                value = self.read_value(code)
                self.stack.append(value)
