package main

import "github.com/spf13/cobra"

// completionCommand stands in for cobra's own, which has no example and exits 0 for an unknown shell.
func (a *app) completionCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "completion bash|zsh|fish",
		Short: "Print the completion script for a shell",
		Example: `  source <(clawsup completion bash)
  clawsup completion zsh >"${fpath[1]}/_clawsup"
  clawsup completion fish >~/.config/fish/completions/clawsup.fish`,
		ValidArgs: []string{"bash", "zsh", "fish"},
		Args:      cobra.MatchAll(cobra.ExactArgs(1), cobra.OnlyValidArgs),
		RunE: func(cmd *cobra.Command, args []string) error {
			switch args[0] {
			case "zsh":
				return cmd.Root().GenZshCompletion(a.stdout)
			case "fish":
				return cmd.Root().GenFishCompletion(a.stdout, true)
			}
			return cmd.Root().GenBashCompletionV2(a.stdout, true)
		},
	}
}
