package main

import (
	"log/slog"
	"os"
	"os/signal"
	"path/filepath"
	"runtime"
	"runtime/debug"
	"syscall"

	"github.com/spf13/cobra"
	"gopkg.in/natefinch/lumberjack.v2"

	"github.com/clawsup/clawsup/service"
	"github.com/clawsup/clawsup/supervisor"
)

func (a *app) daemonCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "daemon",
		Short: "Run the supervisor in the foreground",
		Long: `Run the supervisor in the foreground. The service that "clawsup install" sets up runs this.
It logs to stderr and to logs/clawsup.log, and takes up changes to config.toml by itself.`,
		Example: "  clawsup daemon",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if os.Getpid() == 1 {
				return exit(service.Init())
			}
			// The daemon mostly waits. One processor and a small heap keep that cheap on a machine of any size.
			runtime.GOMAXPROCS(1)
			debug.SetGCPercent(50)
			// The handler stays for the whole run, so that a second signal cannot cut a drain short.
			ctx, stop := signal.NotifyContext(cmd.Context(), syscall.SIGINT, syscall.SIGTERM)
			defer stop()
			file := &lumberjack.Logger{Filename: filepath.Join(a.Home.LogsDir(), "clawsup.log"), MaxSize: 5, MaxBackups: 3}
			defer file.Close()
			log := slog.New(slog.NewMultiHandler(slog.NewTextHandler(a.stderr, nil), slog.NewTextHandler(file, nil)))
			return supervisor.Run(ctx, supervisor.Options{Home: a.Home, Version: buildVersion(), Log: log})
		},
	}
}
