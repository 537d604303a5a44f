<?php

declare(strict_types=1);

namespace MelbisMcp;

/** One run of a task. Writes outcome.json to the job's directory however PHP terminates. */
final class Job
{
    private const FATAL_ERROR_MASK = E_ERROR | E_PARSE | E_CORE_ERROR | E_COMPILE_ERROR | E_USER_ERROR;
    private const JSON_FLAGS = JSON_UNESCAPED_UNICODE | JSON_PRESERVE_ZERO_FRACTION;

    private readonly SourceLocator $locator;
    private readonly OutputCapture $outputCapture;
    private bool $hasResult = false;
    /** The number of files included before the task started. */
    private int $initialIncludeCount = 0;
    /** Freed at shutdown, so that running out of memory can still be reported. */
    private string $memoryReserve;

    private function __construct(
        private readonly string $directory,
        private readonly string $task,
        public readonly bool $bootstrap,
        private readonly mixed $input,
    ) {
        $this->locator = new SourceLocator((string) getcwd());
        $this->outputCapture = new OutputCapture($this->locator);
        $this->memoryReserve = str_repeat(' ', 1 << 18);
        ini_set('display_errors', '0');
        ignore_user_abort(true);
        // Registered before the storefront's handler, which would print an error page and exit.
        register_shutdown_function($this->handleShutdown(...));
    }

    /** Claims the job $id. Returns null if it does not exist or is already claimed. */
    public static function claimById(mixed $id): ?self
    {
        if (!is_string($id) || preg_match('/^[0-9a-f]{32}$/D', $id) !== 1) {
            return null;
        }
        $directory = sys_get_temp_dir() . "/melbis-job-$id";
        // Only its owner may chmod a directory, so another OS user cannot inject a job.
        if (is_link($directory) || !@chmod($directory, 0700) || !@rename("$directory/order.json", "$directory/taken.json")) {
            return null;
        }
        /** @var array{task: string, bootstrap: bool, input: mixed} $request */
        $request = json_decode((string) file_get_contents("$directory/taken.json"), true, flags: JSON_BIGINT_AS_STRING);
        return new self($directory, $request['task'], $request['bootstrap'], $request['input']);
    }

    public function runTask(): void
    {
        /** @var callable(mixed): mixed $task */
        $task = require dirname(__DIR__) . "/tasks/$this->task.php";
        $this->initialIncludeCount = count(get_included_files());
        $this->outputCapture->clearText();
        error_reporting(E_ALL);
        set_error_handler(self::throwErrorException(...));
        /** @var mixed $returnValue */
        $returnValue = $task($this->input ?? []);
        if ($this->outputCapture->hasText()) {
            $location = $this->outputCapture->getStartLocation();
            $this->writeFailure('PHP printed text where it should only return a result', $location);
            return;
        }
        $this->writeResult(json_encode(['returned' => $returnValue], self::JSON_FLAGS | JSON_THROW_ON_ERROR));
    }

    public function reportException(\Throwable $exception): void
    {
        if ($exception instanceof Refusal) {
            $refusal = ['code' => $exception->refusalCode, 'message' => $exception->getMessage()];
            $this->writeErrorResult(['refused' => $refusal]);
            return;
        }
        $kind = $exception instanceof \ErrorException ? 'PHP warning' : 'PHP threw ' . $exception::class;
        /** @var list<array{file?: string, line?: int}> $frames */
        $frames = [['file' => $exception->getFile(), 'line' => $exception->getLine()], ...$exception->getTrace()];
        $this->writeFailure("$kind: {$exception->getMessage()}", $this->locator->locateInFrames($frames));
    }

    /** @throws \ErrorException */
    private static function throwErrorException(int $level, string $message, string $file, int $line): bool
    {
        if (($level & error_reporting() & ~E_DEPRECATED & ~E_USER_DEPRECATED) === 0) {
            return true;
        }
        throw new \ErrorException($message, 0, $level, $file, $line);
    }

    /** A job without a result at shutdown was terminated by a fatal error or `exit`. */
    private function handleShutdown(): void
    {
        unset($this->memoryReserve);
        if ($this->hasResult) {
            return;
        }
        $error = error_get_last();
        if ($error !== null && ($error['type'] & self::FATAL_ERROR_MASK) !== 0) {
            $timedOut = str_starts_with($error['message'], 'Maximum execution time');
            $location = $this->locator->locateInFrames([$error]);
            $this->writeFailure("PHP fatal error: {$error['message']}", $location, $timedOut);
            return;
        }
        $location = $this->outputCapture->hasText() ? $this->outputCapture->getStartLocation() : null;
        $includedFiles = array_slice(get_included_files(), $this->initialIncludeCount);
        $location ??= $this->locator->locateExits($includedFiles);
        $this->writeFailure('PHP ended with exit instead of a result', $location);
    }

    private function writeFailure(string $cause, ?string $location, bool $timedOut = false): void
    {
        $this->writeErrorResult(['failed' => [
            'cause' => $this->locator->stripSiteRoot($cause),
            'place' => $location,
            'printed' => $this->locator->stripSiteRoot($this->outputCapture->getText()),
            'timed_out' => $timedOut,
        ]]);
    }

    /** @param array<string, array<string, mixed>> $result */
    private function writeErrorResult(array $result): void
    {
        $this->writeResult((string) json_encode($result, self::JSON_FLAGS | JSON_INVALID_UTF8_SUBSTITUTE));
    }

    private function writeResult(string $json): void
    {
        $this->hasResult = true;
        file_put_contents("$this->directory/outcome.json", $json);
    }
}
