/* A verifier that rejects the first rescued file that it is asked about, and no other. The
 * versions that are kept for a restart point do not count. */
#include <unistd.h>

#include "tools/rescue/verify.h"

int main(void)
{
    struct ft_question question;
    bool has_rejected = false;

    while (read(STDIN_FILENO, &question, sizeof question) > 0) {
        struct ft_answer answer = {.finding = FT_FOUND_SOUND};

        if (!has_rejected && !strstr(question.path, "/kept/"))
            answer = (struct ft_answer){.finding = FT_FOUND_DAMAGED, .reason = "it is the first"};
        has_rejected |= answer.finding == FT_FOUND_DAMAGED;
        if (write(STDIN_FILENO, &answer, sizeof answer) < 0)
            break;
    }
    return 0;
}
