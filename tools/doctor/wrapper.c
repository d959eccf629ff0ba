#include "tools/doctor/wrapper.h"

#include <regex.h>
#include <stdio.h>
#include <string.h>
#include <wordexp.h>

#include "common/path.h"

#define ITSELF "(\\$0|\\$\\{0|BASH_SOURCE)"
#define FOLDER "${FTSHIM_SCRIPT_FOLDER}"

enum { MOST_LINES = 10000, LONGEST_LINE = 8192 };

static const char *replace(const char *text, const char *pattern, const char *replacement)
{
    const char *done = "";
    regmatch_t match;
    regex_t compiled;

    if (regcomp(&compiled, pattern, REG_EXTENDED) != 0)
        return text;
    for (; *text && regexec(&compiled, text, 1, &match, 0) == 0; text += match.rm_eo)
        done = ft_format("%s%.*s%s", done, (int)match.rm_so, text, replacement);
    regfree(&compiled);
    return ft_format("%s%s", done, text);
}

/* The one substitution that is understood is that by which a script finds its own folder. */
static const char *simplify(const char *line)
{
    line = replace(line, "(^|[ \t])#.*|\r", "");
    line = replace(line, "\\$\\(cd [^;&]*" ITSELF "[^;&]*[;&]+ *pwd[^)]*\\)", FOLDER);
    line = replace(line, "\\$\\(dirname [^)]*" ITSELF "[^)]*\\)(\"?\\))*", FOLDER);
    line = replace(line, "`dirname [^`]*" ITSELF "[^`]*`|\\$\\{0%/\\*\\}", FOLDER);
    line = replace(line, "\\$\\(+[^)]*\\)+|`[^`]*`|\\$[@*0-9]|\\$\\{[@*0-9][^}]*\\}", "");
    return replace(line, "[0-9]?[<>]+&? *[^ ]*|[`()]|(^| )[{}]( |$)", " ");
}

/* Those of the loader that would run code are not taken. */
static bool assign(struct ft_wrapper *wrapper, const char *word, int number)
{
    size_t length = strspn(word, "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789_");

    if (!length || word[length] != '=')
        return false;
    if (strncmp(word, "LD_PRELOAD=", 11) == 0 && !strstr(word, "libftshim"))
        wrapper->loses_preload = number;
    if (strncmp(word, "LD_", 3) != 0 || strncmp(word, "LD_LIBRARY_PATH=", 16) == 0)
        putenv((char *)ft_text(word));
    return true;
}

static void take_command(struct ft_wrapper *wrapper, const char *command, int number)
{
    wordexp_t words;

    /* The value of an assignment is not split. */
    setenv("IFS", strcspn(command, "=") < strcspn(command, " \t") ? "" : " \t\n", true);

    if (wordexp(replace(command, "\\$\\{?LD_PRELOAD[^ \"}]*\\}?", "libftshim.so"), &words,
                WRDE_NOCMD) != 0)
        return;
    for (size_t i = 0; i < words.we_wordc; i++) {
        const char *word = words.we_wordv[i];

        if (i && strcmp(word, "LD_PRELOAD") == 0 &&
            (strcmp(words.we_wordv[0], "unset") == 0 || strcmp(words.we_wordv[i - 1], "-u") == 0))
            wrapper->loses_preload = number;
        if (*word && !assign(wrapper, word, number))
            FT_APPEND(wrapper->words, ft_text(word));
    }
    FT_APPEND(wrapper->words, "");
    wordfree(&words);
}

struct ft_wrapper ft_wrapper_read(const char *path)
{
    struct ft_wrapper wrapper = {0};
    FILE *script = fopen(path, "re");
    char line[LONGEST_LINE];
    char command[PATH_MAX];
    const char *whole = "";

    ft_path_parent(command, realpath(path, line) ? line : path);
    setenv("FTSHIM_SCRIPT_FOLDER", command, true);
    for (int number = 1; script && number <= MOST_LINES && fgets(line, sizeof line, script);
         number++) {
        int length = (int)strcspn(line, "\r\n");
        bool goes_on = length && line[length - 1] == '\\' && strlen(whole) < LONGEST_LINE;

        whole = ft_format("%s%.*s", whole, length - goes_on, line);
        for (const char *rest = goes_on ? "" : simplify(whole);
             ft_list_next(&rest, ";|&", command);)
            take_command(&wrapper, command, number);
        whole = goes_on ? whole : "";
    }
    if (script)
        fclose(script);
    unsetenv("FTSHIM_SCRIPT_FOLDER");
    return wrapper;
}
