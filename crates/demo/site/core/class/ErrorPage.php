<?php

declare(strict_types=1);

namespace Melbis\StandIn;

/** Ends the request with an error page on any warning, notice, exception or fatal error. */
final class ErrorPage
{
    public static function registerHandlers(): void
    {
        error_reporting(E_ALL);
        ini_set('display_errors', '0');
        set_error_handler(static function (int $level, string $message, string $file, int $line): bool {
            if (error_reporting() & $level) {
                self::renderAndExit('PHP Runtime Exception', "$file:$line", $message);
            }

            return true;
        });
        set_exception_handler(static function (\Throwable $error): void {
            self::renderAndExit('PHP Runtime Exception', "{$error->getFile()}:{$error->getLine()}", $error->getMessage());
        });
        register_shutdown_function(static function (): void {
            $error = error_get_last();
            if ($error !== null && $error['type'] & (E_ERROR | E_PARSE | E_CORE_ERROR | E_COMPILE_ERROR)) {
                self::renderAndExit('PHP Shutdown Exception', "$error[file]:$error[line]", $error['message']);
            }
        });
    }

    public static function renderAndExit(string $type, string $source, string $message): never
    {
        $source = str_replace(Config::resolvePath(), '', $source);
        if (is_file(Config::resolvePath('error.save'))) {
            $requestUri = is_string($_SERVER['REQUEST_URI'] ?? null) ? $_SERVER['REQUEST_URI'] : '';
            $entry = sprintf("[%s] %s in %s: %s (%s)\n", date('Y-m-d H:i:s'), $type, $source, $message, $requestUri);
            @file_put_contents(Config::resolvePath('core/log/melbis/front.log'), $entry, FILE_APPEND);
        }
        if (!headers_sent()) {
            http_response_code(500);
        }
        echo "<!DOCTYPE html>\n<title>System error in Melbis Shop (stand-in runtime)</title>\n";
        foreach (['Error type' => $type, 'Source, line' => $source, 'Error message' => $message] as $label => $text) {
            echo "<p>$label: <code>", htmlspecialchars($text, ENT_NOQUOTES | ENT_SUBSTITUTE), "</code></p>\n";
        }
        exit;
    }
}
