#include "tools/cli/configuration.h"

#include <unistd.h>

#include "tools/support/process.h"

int ft_configuration_read(struct ft_settings *settings, const struct ft_config **config,
                          struct ft_error *error)
{
    static struct ft_config file;
    char path[PATH_MAX];

    *config = &file;
    ft_config_load(&file, ft_process_installed(path, FT_CONFIGURATION, error) == 0 ? path : NULL);
    return ft_settings_read(settings, &file, getcwd(path, sizeof path) ? path : "", error);
}
