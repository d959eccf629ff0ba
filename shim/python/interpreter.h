/* The program's Python, if it has one. Its functions are looked up, and its objects are opaque. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

#define FT_PYTHON_CALLS(X)                                                                         \
    X(int, Py_AddPendingCall, int (*)(void *), void *)                                             \
    X(void *, Py_CompileString, const char *, const char *, int)                                   \
    X(void, Py_DecRef, void *)                                                                     \
    X(const char *, Py_GetVersion, void)                                                           \
    X(int, Py_IsInitialized, void)                                                                 \
    X(int, PyBytes_AsStringAndSize, void *, char **, ssize_t *)                                    \
    X(void *, PyCFunction_NewEx, void *, void *, void *)                                           \
    X(int, PyCode_Addr2Line, const void *, int)                                                    \
    X(void *, PyDict_GetItemString, void *, const char *)                                          \
    X(void *, PyDict_New, void)                                                                    \
    X(int, PyDict_SetItemString, void *, const char *, void *)                                     \
    X(void, PyErr_Clear, void)                                                                     \
    X(int, PyErr_ExceptionMatches, void *)                                                         \
    X(void, PyErr_Fetch, void **, void **, void **)                                                \
    X(void, PyErr_Restore, void *, void *, void *)                                                 \
    X(void *, PyEval_EvalCode, void *, void *, void *)                                             \
    X(void *, PyEval_GetBuiltins, void)                                                            \
    X(int, PyFrame_GetLineNumber, const void *)                                                    \
    X(int, PyGILState_Ensure, void)                                                                \
    X(void *, PyGILState_GetThisThreadState, void)                                                 \
    X(void, PyGILState_Release, int)                                                               \
    X(void *, PyImport_GetModuleDict, void)                                                        \
    X(void *, PyImport_ImportModule, const char *)                                                 \
    X(void *, PyInterpreterState_Main, void)                                                       \
    X(void *, PyInterpreterState_ThreadHead, void *)                                               \
    X(void *, PyLong_FromLong, long)                                                               \
    X(void *, PyObject_CallFunctionObjArgs, void *, ...)                                           \
    X(void *, PyObject_CallMethod, void *, const char *, const char *, ...)                        \
    X(void *, PySys_GetObject, const char *)                                                       \
    X(void *, PyThreadState_Next, void *)                                                          \
    X(ssize_t, PyUnicode_GetLength, const void *)                                                  \
    X(unsigned, PyUnicode_ReadChar, const void *, ssize_t)

struct ft_python {
    int minor; /* of Python 3; 0 if there is none to use */
    bool is_free_threaded;
    const void *code_type, *text_type, *none;
    void **import_error;
#define FT_PYTHON_FIELD(type, name, ...) type (*name)(__VA_ARGS__);
    FT_PYTHON_CALLS(FT_PYTHON_FIELD)
};

extern struct ft_python ft_python;

/* Fills that in, and returns whether the program has Python 3.8 or later. */
bool ft_python_find(void);

/* Runs SCRIPT, and calls its FUNCTION with a number. The bytes that it returns go to OUT, as far as
 * they fit. Returns their count, or 0 if it failed. The caller has the interpreter's lock. */
size_t ft_python_call(const char *script, const char *function, long argument, char *out,
                      size_t size);

static inline bool ft_python_is_running(void)
{
    return ft_python.minor && ft_python.Py_IsInitialized();
}
