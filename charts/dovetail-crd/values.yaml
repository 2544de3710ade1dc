# Added to every CRD. They cannot replace the annotations that prevent its deletion.
additionalAnnotations: {}
