/* A verifier that rejects the first file that it is asked about, and no other. */
#include <unistd.h>

#include "tools/rescue/verify.h"

int main(void)
{
    struct ft_answer answer = {.finding = FT_FOUND_DAMAGED, .reason = "it is the first"};
    struct ft_question question;

    while (read(STDIN_FILENO, &question, sizeof question) > 0 &&
           write(STDIN_FILENO, &answer, sizeof answer) > 0)
        answer = (struct ft_answer){.finding = FT_FOUND_SOUND};
    return 0;
}
