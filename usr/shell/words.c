/* The shell's syntax. */
#include "words.h"

#define BLANKS " \t\r\n"
#define OPERATORS ";&<>|"

/* Copy one word to *to. */
static const char *take_word(const char **line, int last_status, char **to)
{
    const char *at = *line;
    char quote = 0;
    for (; *at != '\0' && (quote || !strchr(BLANKS OPERATORS, *at)); at++) {
        if (quote ? *at == quote : *at == '"' || *at == '\'') {
            quote = quote ? 0 : *at;
        } else if (quote != '\'' && at[0] == '$' && at[1] == '?') {
            *to += snprintf(*to, 4, "%u", (uint8_t)last_status);
            at++;
        } else {
            bool escapes =
                *at == '\\' && at[1] != '\0' && quote != '\'' && (!quote || strchr("\"\\$", at[1]));
            at += escapes;
            *(*to)++ = *at;
        }
    }
    *(*to)++ = '\0';
    *line = at;
    return quote ? "a quote is not closed" : NULL;
}

const char *words_split(const char **line, int last_status, struct command *command)
{
    char *to = command->text;
    char **file = NULL;
    command->argc = 0;
    command->input = command->output = NULL;
    command->appends = false;
    for (;;) {
        *line += strspn(*line, BLANKS);
        char next = **line;
        if (next == '#')
            *line += strlen(*line);
        if (file && (next == '#' || strchr(OPERATORS, next)))
            return "a file name must follow < or >";
        if (next == '|')
            return "there are no pipes; use a file";
        if (next == '#' || strchr(";&", next)) {
            command->in_background = next == '&';
            command->argv[command->argc] = NULL;
            *line += **line != '\0';
            return NULL;
        }
        if (next == '<' || next == '>') {
            file = next == '<' ? &command->input : &command->output;
            if (next == '>')
                command->appends = (*line)[1] == '>';
            *line += 1 + (next == '>' && command->appends);
            continue;
        }
        if (!file && command->argc == MAX_CMDLINE_ARGS)
            return "too many arguments";
        *(file ? file : &command->argv[command->argc++]) = to;
        file = NULL;
        const char *problem = take_word(line, last_status, &to);
        if (problem)
            return problem;
    }
}
