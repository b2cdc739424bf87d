import java.nio.file.Path
import nextflow.Nextflow

/** The inputs of the processes that impute protein for users' queries. */
class Imputation {
    private final Run run

    Imputation(Run run) {
        this.run = run
    }

    List fit(Map method) {
        task(method.name, 'fit', method, null, true)
    }

    /** Without a model, the task trains its own. */
    List predict(Map method, Object model, Map query) {
        task("${method.name}/${query.id}", 'predict', method, query, !model) + [model]
    }

    /** The last lines on the terminal. A query that could not be imputed fails the run. */
    void close(List<List> outcomes) {
        def errors = outcomes.findResults { meta, outcome -> Run.read(outcome).error?.with { "${meta.id}: ${it}" } }
        Run.say(['', "Imputed ${outcomes.size() - errors.size()} of ${outcomes.size()}: ${run.output('imputed')}"])
        if (errors) {
            Nextflow.error(errors.sort().join('\n'))
        }
    }

    private List task(String id, String step, Map method, Map query, boolean trains) {
        List<Map> datasets = (query ? [query] : []) + (trains ? run.checked.datasets : [])
        Map fileOptions = trains ? method.options.subMap(method.file_options) : [:]
        def (files, names) = run.staged((datasets.collectMany { it.files.values() } + fileOptions.values()).collectEntries { [it, it] })
        def described = datasets.collect { [name: it.name, options: it.options + it.files.collectEntries { role, path -> [role, names[path]] }] }
        def settings = [
            method: method.name,
            options: method.options + fileOptions.collectEntries { option, path -> [option, names[path]] },
            device: method.software.gpu ? 'cuda' : 'cpu',
        ] + run.params.subMap('protocol', 'transform', 'seed')
        def job = [references: described.drop(query ? 1 : 0), settings: settings] + (query ? [query: described.first(), batches: run.params.query_batches] : [:])
        def request = run.site.supportRequest(trains ? Run.expanded(files) * 2 : 0, trains ? run.site.limits.cpus : 2)
        def software = method.software + (trains ? [seconds: run.site.limits.seconds] : [gpu: false])
        run.task(id, job, step, request + software + [contents: files.collect { Store.fingerprint(it) }]) + [files]
    }
}
