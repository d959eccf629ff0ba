#include "shim/python/interpreter.h"

#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>

#include "shim/core/rank.h"
#include "shim/lookup/objects.h"

struct ft_python ft_python;

/* A program that names one of a library's objects holds the only live copy of it. */
static void *symbol(const char *name)
{
    struct ft_object program;
    void *found =
        ft_object_at(getauxval(AT_PHDR), &program) ? ft_object_symbol(&program, name) : NULL;

    return found ? found : ft_objects_next_symbol(name);
}

bool ft_python_find(void)
{
    bool whole = symbol("Py_GetVersion");
    struct ft_object library;
    const char *version;

#define RESOLVE(type, name, ...) whole = whole && (ft_python.name = symbol(#name));
    FT_PYTHON_CALLS(RESOLVE)
    version = whole ? ft_python.Py_GetVersion() : "";
    if (strncmp(version, "3.", 2) != 0 || strtol(version + 2, NULL, 10) < 8)
        return false;
    ft_object_at((uintptr_t)ft_python.Py_GetVersion, &library);
    ft_object_pin(&library);
    ft_python.minor = (int)strtol(version + 2, NULL, 10);
    ft_python.is_free_threaded = symbol("_Py_MergeZeroLocalRefcount");
    ft_python.code_type = symbol("PyCode_Type");
    ft_python.text_type = symbol("PyUnicode_Type");
    ft_python.none = symbol("_Py_NoneStruct");
    ft_python.import_error = symbol("PyExc_ImportError");
    ft_rank.python_thread = ft_python.PyGILState_GetThisThreadState;
    return true;
}

/* PyRun_String would make Python forget that it is to die of a KeyboardInterrupt. */
static void *run(const char *script, const char *function, long number)
{
    enum { AS_MODULE = 257 };
    void *names = ft_python.PyDict_New();
    void *code = names && ft_python.PyDict_SetItemString(names, "__builtins__",
                                                         ft_python.PyEval_GetBuiltins()) == 0
                     ? ft_python.Py_CompileString(script, "<ftshim>", AS_MODULE)
                     : NULL;
    void *ran = code ? ft_python.PyEval_EvalCode(code, names, names) : NULL;
    void *argument = ran ? ft_python.PyLong_FromLong(number) : NULL;
    void *result = argument ? ft_python.PyObject_CallFunctionObjArgs(
                                  ft_python.PyDict_GetItemString(names, function), argument, NULL)
                            : NULL;

    ft_python.Py_DecRef(argument);
    ft_python.Py_DecRef(ran);
    ft_python.Py_DecRef(code);
    ft_python.Py_DecRef(names);
    return result;
}

size_t ft_python_call(const char *script, const char *function, long argument, char *out,
                      size_t size)
{
    void *pending[3];
    ssize_t length = 0;
    void *result;
    char *bytes;

    ft_python.PyErr_Fetch(&pending[0], &pending[1], &pending[2]);
    result = run(script, function, argument);
    if (result && ft_python.PyBytes_AsStringAndSize(result, &bytes, &length) == 0)
        memcpy(out, bytes, ft_min(length, size));
    ft_python.Py_DecRef(result);
    ft_python.PyErr_Restore(pending[0], pending[1], pending[2]);
    return ft_min(length, size);
}
