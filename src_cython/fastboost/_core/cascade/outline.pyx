"""The elements and numbers of an XML file, as flat arrays.

A cascade is tens of thousands of elements holding numbers, and making Python objects of them takes three times as long
as OpenCV takes to load it. Expat has checked that the text is well formed; this only walks it.
"""
import numpy as np

from cpython.conversion cimport PyOS_string_to_double
from libc.math cimport NAN
from libc.stdint cimport int32_t, uint32_t, uint64_t
from libc.string cimport strchr, strstr

from fastboost._core.simd.vector cimport bits


cdef double POWERS[23]
POWERS[:] = [float(10**int(power)) for power in list(range(23))]


def tag_number(bytes name):
    cdef const char* text = name
    return read_tag(&text)


cdef inline uint32_t read_tag(const char** cursor) noexcept:
    """The FNV-1a hash of a name."""
    cdef uint32_t number = 2166136261U
    while <unsigned char>cursor[0][0] > 32 and cursor[0][0] not in b"/>":
        number, cursor[0] = (number ^ <unsigned char>cursor[0][0]) * 16777619U, cursor[0] + 1
    return number


cdef inline const char* past(const char* cursor, const char* ending, int size) except NULL:
    cursor = strchr(cursor, ending[0]) if size == 1 else strstr(cursor, ending)
    if cursor == NULL:
        raise ValueError("its XML is cut short")
    return cursor + size


cdef inline const char* add_digits(const char* cursor, uint64_t* number) noexcept:
    while c"0" <= cursor[0] <= c"9":
        number[0], cursor = 10 * number[0] + (cursor[0] - 48), cursor + 1
    return cursor


cdef inline double read_number(const char* start, const char* end) except? -1:
    """Right to float32, which is all that a cascade keeps; whole numbers are exact."""
    cdef const char* first = start + (start[0] == c"-")
    cdef uint64_t digits = 0, exponent = 0
    cdef const char* point = add_digits(first, &digits)
    cdef const char* last = add_digits(point + 1, &digits) if point[0] == c"." else point
    cdef const char* cursor = last
    cdef Py_ssize_t places = max(last - point - 1, 0)
    cdef double value
    cdef char* stop
    if last[0] == c"e" and last[1] in b"+-" and 2 < end - last < 7:
        cursor = add_digits(last + 2, &exponent)
        places += exponent if last[1] == c"-" else -exponent
    if cursor == end and point > first and last - first < 20 and 0 <= places < 23:
        value = digits / POWERS[places]
        if (bits(value) - 0x0ffffff0) & 0x1fffffff > 32:  # too far from a float32 tie for two roundings to matter
            return value if first == start else -value
    try:
        value = PyOS_string_to_double(start, &stop, NULL)
    except ValueError:
        return NAN
    return value if stop == end else NAN


def outline(bytes text):
    """For each element in order: its tag's number, its parent, where its text starts, and where its numbers start.
    Then the numbers, with NaN for any other word."""
    cdef int32_t[:, ::1] elements = np.empty((4, len(text) // 4 + 2), np.int32)
    cdef double[::1] numbers = np.empty(len(text) // 2 + 1)
    cdef const char* first = text
    cdef const char* cursor = first
    cdef const char* word
    cdef Py_ssize_t n = 0, n_numbers = 0, current = -1
    while cursor[0]:
        if 0 < cursor[0] <= 32:
            cursor += 1
        elif cursor[0] != c"<":
            word = cursor
            while <unsigned char>cursor[0] > 32 and cursor[0] != c"<":
                cursor += 1
            if current == n - 1 and n:
                numbers[n_numbers], n_numbers = read_number(word, cursor), n_numbers + 1
        elif cursor[1] == c"/":
            cursor, current = past(cursor, ">", 1), elements[1, current] if current >= 0 else -1
        elif cursor[1] == c"?":
            cursor = past(cursor, "?>", 2)
        elif cursor[1] == c"!":
            if cursor[2] != c"-":
                raise ValueError("it holds a CDATA section, which OpenCV's format does not allow")
            cursor = past(cursor + 3, "-->", 3)
        else:
            cursor += 1
            elements[0, n], elements[1, n] = <int32_t>read_tag(&cursor), <int32_t>current
            while cursor[0] and cursor[0] != c">":
                cursor = past(cursor + 1, cursor, 1) if cursor[0] in b"\"'" else cursor + 1
            current = current if (cursor - 1)[0] == c"/" else n
            cursor += cursor[0] != 0
            elements[2, n], elements[3, n], n = <int32_t>(cursor - first), <int32_t>n_numbers, n + 1
    elements[3, n] = <int32_t>n_numbers
    tags, parents, texts, starts = elements.base
    return tags[:n].view(np.uint32), parents[:n], texts[:n], starts[:n + 1], numbers.base[:n_numbers]
